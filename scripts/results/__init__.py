"""The programs that write results/. `make results` runs them."""
