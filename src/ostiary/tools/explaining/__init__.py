"""Says why each rule gave its verdict."""
