name: yolomg
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - make
  - pip:
      - --constraint constraints.txt
      - --editable .
