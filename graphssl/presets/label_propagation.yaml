# Chosen on validation scores. See docs/models.md for how.
citeseer:
  class_mass: true
  iterations: 300
cora:
  class_mass: true
  iterations: 300
nell_0.001:
  class_mass: true
  iterations: 10
  select_by: last
nell_0.01:
  class_mass: true
  iterations: 10
  select_by: last
nell_0.1:
  class_mass: true
  iterations: 5
  select_by: last
pubmed:
  class_mass: true
  iterations: 300
