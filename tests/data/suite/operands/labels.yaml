executions: 1000000
witnesses: [a8, b8, c8, d8, e9, f1, g8, h8, iN, jN, kN, lZ, mM, nz, oK, pA, qR, r8]
