executions: 3000000
witnesses: [a8, b8, c9, dD, eM, fZ, gR, hL]
# AddressSanitizer's own output under libFuzzer. The older version has three more lines at its top.
reports:
  dumps/dangling.txt: [validated]
  dumps/fixed-caller.txt: [other-path trap=other-caller]
  dumps/lambda.txt: [validated]
  dumps/leak.txt: [validated]
  dumps/older-dangling.txt: [validated]
  dumps/older-ring.txt: [validated]
  dumps/recursion.txt: [validated]
