executions: 300000
witnesses: [aX, bR, cI, dL, eS, g8, h8]
reports:
  # In SABER's format: the allocation alone.
  saber.txt:
    - validated
    - reached trap=other-caller
    - reached trap=dispatcher
    - validated
    - reached trap=wrong-class
