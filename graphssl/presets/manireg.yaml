# Chosen on validation scores. See docs/models.md for how.
citeseer:
  input_dropout: 0.2
  lr: 0.01
  row_norm: sum
  smoothness: 10.0
  weight_decay: 0.01
cora:
  input_dropout: 0.5
  lr: 0.1
  row_norm: length
  smoothness: 10.0
  weight_decay: 0.003
nell_0.001:
  input_dropout: 0.5
  lr: 0.01
  select_by: last
  smoothness: 10.0
  weight_decay: 1.0e-05
nell_0.01:
  input_dropout: 0.5
  lr: 0.01
  select_by: last
  smoothness: 10.0
  weight_decay: 1.0e-05
nell_0.1:
  input_dropout: 0.2
  lr: 0.05
  select_by: last
  smoothness: 0.1
  weight_decay: 0.0001
pubmed:
  input_dropout: 0.5
  lr: 0.03
  row_norm: sum
  smoothness: 1.0
  weight_decay: 0.001
