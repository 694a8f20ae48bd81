"""Taking the names out of a recording: `names` finds them, and `disguise` replaces them."""
