# Chosen on validation scores. See docs/models.md for how.
citeseer:
  consistency: 1.0
  copies: 4
  dropout: 0.2
  epochs: 1200
  input_dropout: 0.5
  lr: 0.05
  order: 8
  row_norm: length
  temperature: 0.2
  warmup: 100
  weight_decay: 0.001
cora:
  consistency: 1.0
  copies: 2
  dropout: 0.7
  epochs: 600
  input_dropout: 0.5
  lr: 0.02
  order: 8
  row_norm: sum
  temperature: 0.2
  warmup: 0
  weight_decay: 0.0005
pubmed:
  consistency: 1.0
  copies: 2
  dropout: 0.2
  epochs: 600
  input_dropout: 0.5
  lr: 0.05
  order: 8
  row_norm: sum
  temperature: 0.5
  warmup: 100
  weight_decay: 0.0005
