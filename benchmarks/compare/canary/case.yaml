# Never measured: a peer has to find its share of these bugs before any of its times count.
library: canary
package: none
version: none
peers:
  ubsan: [array-bounds]
bugs:
  coverage: {held_out: false}
  comparison: {held_out: false}
  masked-comparison: {held_out: false}
  index: {held_out: false}
