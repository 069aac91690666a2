machine: apt
cases:
- {call: pkg_resource.pack_sources, args: [[{"shop:amd64": "salt://shop.deb"}]], returns: {shop: "salt://shop.deb"}}
- {call: pkg_resource.version, args: [curl], returns: "7.88-1"}
- {call: pkg_resource.version_clean, args: ["1.0-1"], returns: "1.0-1"}
- {call: pkg_resource.version_compare, args: ["1.9", "<", "1.10"], returns: true}
