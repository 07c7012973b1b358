# wandb sweep --project NAME scripts/sweeps/gcn.yaml
name: gcn
method: bayes
run_cap: 60
metric:
  name: final/val_score # Of the weights that the run kept.
  goal: maximize
command: ["${env}", graphssl, fit, "${args}"]
parameters:
  model: {value: gcn}
  data: {value: cora}
  model.hidden: {values: [16, 32, 64, 128]}
  model.lr: {distribution: log_uniform_values, min: 0.003, max: 0.03}
  model.weight_decay: {distribution: log_uniform_values, min: 0.0001, max: 0.01}
  model.input_dropout: {distribution: uniform, min: 0.0, max: 0.8}
  model.dropout: {distribution: uniform, min: 0.2, max: 0.8}
  model.row_norm: {values: [length, sum]}
