"""Natron's half of the Python child: it loads a site's modules, and carries calls to and from the parent."""
