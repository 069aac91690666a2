"""What Salt once carried for older Pythons."""

import ipaddress

__all__ = ["ipaddress"]
