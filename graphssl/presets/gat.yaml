# The paper's settings.
pubmed:
  lr: 0.01
  output_heads: 8
  weight_decay: 0.001
