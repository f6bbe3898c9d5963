"""Read a CSV as people save it: any delimiter, header spelling and number style."""
