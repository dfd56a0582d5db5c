executions: 1000000
witnesses: [a80, b10, c90, d10, e90, f10, g81, h80, i18]
reports:
  fixes.diff:
    - validated                     # missing_check: through a derived index
    - reached trap=unrelated        # needless_check
    - validated                     # guarded_call: inside the callee
    - reached trap=unrelated        # unrelated_callee
    - reached trap=other-caller     # safe_caller
    - validated                     # short_block: a changed allocation size
    - reached trap=unrelated        # other_case
  changes.diff:
    - validated                     # loosened
    - reached trap=unrelated        # tightened
