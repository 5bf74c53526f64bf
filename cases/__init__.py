"""The bundled cases: one module per family, and the input generators."""
