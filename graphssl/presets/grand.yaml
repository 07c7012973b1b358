# Citeseer and Pubmed have the paper's settings. Cora's were chosen on validation scores: see docs/models.md.
citeseer:
  as_published: true
  consistency: 0.7
  copies: 2
  dropout: 0.2
  epochs: 1500
  input_dropout: 0.0
  lr: 0.01
  order: 2
  patience: null
  row_norm: sum
  select_by: loss
  temperature: 0.3
  warmup: 0
  weight_decay: 0.0005
cora:
  consistency: 1.0
  copies: 2
  dropout: 0.7
  epochs: 600
  input_dropout: 0.5
  lr: 0.02
  order: 8
  patience: null
  row_norm: sum
  temperature: 0.2
  warmup: 0
  weight_decay: 0.0005
pubmed:
  as_published: true
  batch_norm: true
  consistency: 1.0
  copies: 4
  dropout: 0.8
  epochs: 600
  input_dropout: 0.6
  lr: 0.2
  order: 5
  patience: null
  row_norm: sum
  select_by: loss
  temperature: 0.2
  warmup: 0
  weight_decay: 0.0005
