machine: apt
cases:
- {call: lowpkg.list_pkgs, args: ["cu*"], returns: {curl: "7.88-1"}}
- call: lowpkg.file_dict
  args: [curl]
  given: {commands: {dpkg-query --listfiles -- curl: "/usr/bin/curl\n"}}
  returns: {errors: [], packages: {curl: [/usr/bin/curl]}}
- call: lowpkg.file_list
  args: [curl]
  given: {commands: {dpkg-query --listfiles -- curl: "/usr/bin/curl\n"}}
  returns: {errors: [], files: [/usr/bin/curl]}
- call: lowpkg.info
  args: [curl]
  given: {commands: {dpkg-query --show ... -- curl: "curl\x1famd64\x1f7.88-1\x1f\x1fii \x1f\x1fcurl\x1fweb\x1f\x1e"}}
  returns: {curl: {package: curl, architecture: amd64, version: "7.88-1", status: ii, source: curl, section: web, ...: ...}}
- {call: lowpkg.modified, args: [curl], given: {commands: {dpkg --verify -- curl: "??5?????? c /etc/curlrc\n"}}, returns: {/etc/curlrc: [checksum, config]}}
- {call: lowpkg.owner, args: [/usr/bin/curl], given: {commands: {dpkg-query --search -- /usr/bin/curl: "curl: /usr/bin/curl\n"}}, returns: curl}
- call: lowpkg.verify
  args: [curl]
  kwargs: {ignore_types: [config]}
  given: {commands: {dpkg --verify -- curl: "??5?????? c /etc/curlrc\nmissing     /usr/bin/curl\n"}}
  returns: {/usr/bin/curl: {missing: true}}
- {call: lowpkg.version_cmp, args: ["1.9", "1.10"], returns: -1}
- call: lowpkg.bin_pkg_info
  args: [/srv/shop.deb]
  given: {files: {/srv/shop.deb: ""}, commands: {dpkg-deb --field /srv/shop.deb: "Package: shop\nVersion: 1.0\nArchitecture: all\n"}}
  returns: {name: shop, version: "1.0", arch: all}
