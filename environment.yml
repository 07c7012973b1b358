# conda env create -f environment.yml, from the root of a clone. The versions are those of setup.cfg.
name: graphssl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - cloudpickle>=3
  - docstring_parser>=0.16
  - filelock>=3.16
  - jinja2>=3.1
  - joblib>=1.4
  - lightgbm>=4.5
  - lightning>=2.6,<3,!=2.6.2,!=2.6.3
  - markupsafe>=2.1
  - matplotlib-base>=3.9
  - networkx>=3.6
  - numpy>=2.2
  - openpyxl>=3.1
  - optuna>=4
  - pandas>=2.2
  - pillow>=10
  - pooch>=1.8
  - psutil>=6
  - pyarrow>=17
  - pydantic>=2.8
  - pytorch>=2.11
  - pytorch_geometric>=2.6
  - pyyaml>=6
  - regex>=2024.4
  - rich>=13
  - scikit-learn>=1.5
  - scipy>=1.15
  - threadpoolctl>=3.1
  - torchmetrics>=1.4
  - pip
  - pip:
      - --editable .  # Also brings clevercsv and wandb.
