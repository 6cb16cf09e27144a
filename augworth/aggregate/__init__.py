"""Tables, figures and the report, as pure functions of run records."""
