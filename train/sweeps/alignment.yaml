title: Two ways to keep alignment errors out of the maps.
variants:
  - {name: Default}
  - {name: Local correction, motion: {local: true}}
  - {name: Minimum, motion: {combine: min}}
  - {name: Both, motion: {local: true, combine: min}}
