"""What a trained model's predictions rest on, which labels look wrong, and which nodes to label next."""
