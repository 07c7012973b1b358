# Chosen on validation scores. See docs/models.md for how.
citeseer:
  input_dropout: 0.2
  lr: 0.1
  row_norm: length
  unlabelled_weight: 1.0
  weight_decay: 0.03
cora:
  input_dropout: 0.2
  lr: 0.03
  row_norm: length
  unlabelled_weight: 3.0
  weight_decay: 0.01
pubmed:
  input_dropout: 0.0
  lr: 0.03
  row_norm: sum
  unlabelled_weight: 0.1
  weight_decay: 0.001
