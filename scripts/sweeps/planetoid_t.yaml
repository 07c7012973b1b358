# wandb sweep --project NAME scripts/sweeps/planetoid_t.yaml
name: planetoid_t
method: bayes
run_cap: 60
metric:
  name: final/val_score # Of the weights that the run kept.
  goal: maximize
command: ["${env}", graphssl, fit, "${args}"]
parameters:
  model: {value: planetoid_t}
  data: {value: cora}
  model.window: {values: [3, 4, 6, 8, 10]}
  model.context_weight: {distribution: log_uniform_values, min: 100.0, max: 3000.0}
  model.embedding_scale: {distribution: uniform, min: 0.25, max: 1.0}
  model.embedding_decay: {distribution: log_uniform_values, min: 0.3, max: 4.0}
  model.lr: {distribution: log_uniform_values, min: 0.003, max: 0.03}
  model.weight_decay: {distribution: log_uniform_values, min: 0.0001, max: 0.01}
  model.dropout: {distribution: uniform, min: 0.0, max: 0.7}
