"""The vocabulary that every other layer uses: errors, calls, results, options and limits."""
