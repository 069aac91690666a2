given:
  commands:
    "mariadb ...VERSION()...": '<resultset statement=""><row><field name="v">10.11.6-MariaDB</field></row></resultset>'
    "mariadb ...schemata...": '<resultset statement=""><row><field name="name">shop</field><field name="character_set">utf8mb4</field><field name="collate">utf8mb4_bin</field></row></resultset>'
    "mariadb ...FROM mysql.user...": '<resultset statement=""><row><field name="User">clerk</field><field name="Host">localhost</field><field name="authentication_string">*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19</field></row></resultset>'
    mariadb ... --xml: '<resultset statement=""><row><field name="g">GRANT SELECT ON `shop`.* TO `clerk`@`localhost`</field></row></resultset>'
    "mariadb ...SHOW TABLES...": '<resultset statement=""><row><field name="t">goods</field></row></resultset>'
    "mariadb ...SHOW PLUGINS...": '<resultset statement=""><row><field name="Name">InnoDB</field><field name="Status">ACTIVE</field></row></resultset>'
    "mariadb ...VARIABLES...": '<resultset statement=""><row><field name="Variable_name">port</field><field name="Value">3306</field></row></resultset>'
    "mariadb ...SLAVE STATUS...": '<resultset statement=""><row><field name="Slave_IO_Running">Yes</field><field name="Seconds_Behind_Master">4</field></row></resultset>'
    mariadb ... --comments: '<resultset statement=""><row><field name="Msg_text">OK</field></row></resultset>'
cases:
- {call: mysql.version, returns: "10.11.6-MariaDB"}
- call: mysql.version
  given: {commands: {"mariadb ...": {status: 1, stderr: "ERROR 2002 (HY000): Can't connect\n"}}}
  error: "MySQL Error 2002: Can't connect"
- call: mysql.status
  given:
    commands:
      "mariadb ...SHOW STATUS...": '<resultset statement=""><row><field name="n">Uptime</field><field name="v">12</field></row></resultset>'
  returns: {Uptime: "12"}
- {call: mysql.showvariables, returns: [{Variable_name: port, Value: "3306"}]}
- {call: mysql.showglobal, returns: [{Variable_name: port, Value: "3306"}]}
- call: mysql.processlist
  given:
    commands:
      "mariadb ...PROCESSLIST...": '<resultset statement=""><row><field name="Id">7</field><field name="User">root</field></row></resultset>'
  returns: [{Id: 7, User: root}]
- call: mysql.get_master_status
  given:
    commands:
      "mariadb ...MASTER STATUS...": '<resultset statement=""><row><field name="File">bin.000001</field><field name="Position">328</field></row></resultset>'
  returns: {File: bin.000001, Position: 328}
- {call: mysql.get_slave_status, returns: {Slave_IO_Running: "Yes", Seconds_Behind_Master: 4}}
- {call: mysql.slave_lag, returns: 4}
- call: mysql.free_slave
  returns: promoted
  runs: [{command: "mariadb ...", stdin: "...;\nSTOP SLAVE; RESET MASTER; RESET SLAVE ALL;\n"}]
- {call: mysql.plugins_list, returns: [{name: InnoDB, status: ACTIVE}]}
- {call: mysql.plugin_status, args: [innodb], returns: ACTIVE}
- call: mysql.plugin_add
  args: [ed25519, auth_ed25519]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nINSTALL PLUGIN `ed25519` SONAME 'auth_ed25519';\n"}]
- call: mysql.plugin_remove
  args: [InnoDB]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nUNINSTALL PLUGIN `InnoDB`;\n"}]
- {call: mysql.db_list, returns: [shop]}
- {call: mysql.db_get, args: [shop], returns: {character_set: utf8mb4, collate: utf8mb4_bin}}
- {call: mysql.db_exists, args: [sho_], returns: false}
- {call: mysql.db_tables, args: [shop], returns: [goods]}
- call: mysql.db_create
  args: [blog, utf8mb4]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nCREATE DATABASE `blog` CHARACTER SET 'utf8mb4';\n"}]
- call: mysql.alter_db
  args: [shop, latin1]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nALTER DATABASE `shop` CHARACTER SET 'latin1';\n"}]
- call: mysql.db_remove
  args: [shop]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nDROP DATABASE `shop`;\n"}]
- call: mysql.db_check
  args: [shop]
  returns: [[{Msg_text: OK}]]
  runs: [{command: mariadb ... --comments, stdin: "...CHECK TABLE `shop`.`goods`..."}]
- call: mysql.db_repair
  args: [shop, goods]
  returns: [{Msg_text: OK}]
  runs: [{command: mariadb ... --comments, stdin: "...REPAIR TABLE `shop`.`goods`..."}]
- call: mysql.db_optimize
  args: [shop, goods]
  returns: [{Msg_text: OK}]
  runs: [{command: mariadb ... --comments, stdin: "...OPTIMIZE TABLE `shop`.`goods`..."}]
- {call: mysql.user_list, returns: [{User: clerk, Host: localhost, "...": "..."}]}
- call: mysql.user_info
  args: [clerk]
  returns: {User: clerk, Host: localhost, authentication_string: "*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19"}
- {call: mysql.user_exists, args: [clerk, localhost, password], returns: true}
- {call: mysql.user_exists, args: [clerk, localhost, wrong], returns: false}
- call: mysql.user_create
  args: [tom, "%", secret]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nCREATE USER 'tom'@'%' IDENTIFIED BY 'secret';\n"}]
- call: mysql.user_create
  args: [tom]
  kwargs: {allow_passwordless: "False"}
  error: "Either password or password_hash must be specified..."
- call: mysql.user_chpass
  args: [clerk]
  kwargs: {password: secret}
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nALTER USER 'clerk'@'localhost' IDENTIFIED BY 'secret';\n"}]
- call: mysql.user_remove
  args: [clerk]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nDROP USER 'clerk'@'localhost';\n"}]
- call: mysql.verify_login
  args: [clerk, wrong]
  given: {commands: {"mariadb ... --user=clerk ...": {status: 1, stderr: "ERROR 1045 (28000): Access denied\n"}}}
  returns: false
- {call: mysql.user_grants, args: [clerk], returns: ["GRANT SELECT ON `shop`.* TO `clerk`@`localhost`"]}
- {call: mysql.grant_exists, args: [select, "shop.*", clerk], returns: true}
- call: mysql.grant_add
  args: [insert, "my_shop.*", clerk]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nGRANT INSERT ON `my\\_shop`.* TO 'clerk'@'localhost';\n"}]
- {call: mysql.grant_add, args: ["select; drop", "shop.*", clerk], error: "Invalid grant..."}
- call: mysql.grant_revoke
  args: [select, "shop.*", clerk]
  returns: true
  runs: [{command: "mariadb ...", stdin: "...;\nREVOKE SELECT ON `shop`.* FROM 'clerk'@'localhost';\n"}]
- call: mysql.tokenize_grant
  args: ["GRANT SELECT ON `shop`.* TO `clerk`@`localhost`"]
  returns: {user: clerk, host: localhost, grant: [SELECT], database: "`shop`.*"}
- {call: mysql.quote_identifier, args: [my_shop, true], returns: "`my\\_shop`"}
- call: mysql.query
  args: [shop, SELECT name FROM goods]
  given:
    commands: {mariadb ... --comments: '<resultset statement=""><row><field name="name">tea</field></row></resultset>'}
  returns: {rows returned: 1, "...": "..."}
  runs: [{command: mariadb ... --comments, stdin: "...SELECT name FROM goods..."}]
- call: mysql.file_query
  args: [shop, "salt://check.sql"]
  given: {tree: {check.sql: "CHECK TABLE goods;\n"}}
  returns: {rows returned: 1, "...": "..."}
  runs: [{command: mariadb ... --comments, stdin: "...CHECK TABLE goods..."}]
- state: mysql_database.present
  args: {name: blog, character_set: utf8mb4}
  given:
    commands:
      mariadb ... --protocol=socket:
        then:
          commands:
            "mariadb ...schemata...": '<resultset statement=""><row><field name="name">blog</field><field name="character_set">utf8mb4</field><field name="collate">utf8mb4_bin</field></row></resultset>'
  changes: {blog: Present}
  runs: [{command: "mariadb ...", stdin: "...;\nCREATE DATABASE `blog` CHARACTER SET 'utf8mb4';\n"}]
- state: mysql_database.absent
  args: {name: shop}
  given:
    commands:
      mariadb ... --protocol=socket:
        then: {commands: {"mariadb ...schemata...": '<resultset statement=""></resultset>'}}
  changes: {shop: Absent}
  runs: [{command: "mariadb ...", stdin: "...;\nDROP DATABASE `shop`;\n"}]
- state: mysql_user.present
  args: {name: tom, password: password}
  given:
    commands:
      mariadb ... --protocol=socket:
        then:
          commands:
            "mariadb ...FROM mysql.user...": '<resultset statement=""><row><field name="User">tom</field><field name="Host">localhost</field><field name="authentication_string">*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19</field></row></resultset>'
  changes: {tom: Present}
  runs: [{command: "mariadb ...", stdin: "...;\nCREATE USER 'tom'@'localhost' IDENTIFIED BY 'password';\n"}]
- state: mysql_user.absent
  args: {name: clerk}
  given:
    commands:
      mariadb ... --protocol=socket:
        then: {commands: {"mariadb ...FROM mysql.user...": '<resultset statement=""></resultset>'}}
  changes: {clerk: Absent}
  runs: [{command: "mariadb ...", stdin: "...;\nDROP USER 'clerk'@'localhost';\n"}]
- state: mysql_grants.present
  args: {name: reads, grant: "select, insert", database: "shop.*", user: clerk}
  given:
    commands:
      mariadb ... --protocol=socket:
        then:
          commands:
            mariadb ... --xml: '<resultset statement=""><row><field name="g">GRANT SELECT, INSERT ON `shop`.* TO `clerk`@`localhost`</field></row></resultset>'
  changes: {reads: Present}
  runs: [{command: "mariadb ...", stdin: "...;\nGRANT SELECT, INSERT ON `shop`.* TO 'clerk'@'localhost';\n"}]
- state: mysql_grants.absent
  args: {name: reads, grant: "select, insert", database: "shop.*", user: clerk}
  given:
    commands:
      mariadb ... --protocol=socket: {then: {commands: {mariadb ... --xml: '<resultset statement=""></resultset>'}}}
  changes: {reads: Absent}
  runs: [{command: "mariadb ...", stdin: "...;\nREVOKE SELECT ON `shop`.* FROM 'clerk'@'localhost';\n"}]
- state: mysql_query.run
  args: {name: check, database: shop, query: CHECK TABLE goods, output: /srv/checked, overwrite: false}
  changes: {query: Executed. Output into /srv/checked}
  runs: [{command: mariadb ... --comments, stdin: "...CHECK TABLE goods..."}]
  files: {/srv/checked: "Msg_text:OK\n"}
- state: mysql_query.run
  args: {name: check, database: blog, query: SELECT 1}
  result: false
  comment: "Database blog is not present..."
- state: mysql_query.run_file
  args: {name: check, database: shop, query_file: "salt://check.sql"}
  given: {tree: {check.sql: "CHECK TABLE goods;\n"}}
  changes: {query: Executed}
  runs: [{command: mariadb ... --comments, stdin: "...CHECK TABLE goods..."}]
  settles: false
