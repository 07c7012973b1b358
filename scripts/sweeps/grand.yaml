# wandb sweep --project NAME scripts/sweeps/grand.yaml
name: grand
method: bayes
run_cap: 60
metric:
  name: final/val_score # Of the weights that the run kept.
  goal: maximize
command: ["${env}", graphssl, fit, "${args}"]
parameters:
  model: {value: grand}
  data: {value: cora}
  model.order: {values: [2, 3, 5, 8]}
  model.copies: {values: [2, 4]}
  model.consistency: {distribution: uniform, min: 0.5, max: 2.0}
  model.temperature: {distribution: uniform, min: 0.1, max: 0.5}
  model.lr: {distribution: log_uniform_values, min: 0.005, max: 0.05}
  model.weight_decay: {distribution: log_uniform_values, min: 0.0002, max: 0.002}
  model.input_dropout: {distribution: uniform, min: 0.0, max: 0.7}
  model.dropout: {distribution: uniform, min: 0.2, max: 0.7}
