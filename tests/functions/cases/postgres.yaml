given:
  files: {/etc/passwd: {append: "postgres:x:105:105::/var/lib/postgresql:/bin/sh\n"}, /srv/data/PG_VERSION: "15\n"}
  commands:
    "psql ...server_version...": "value\n15.8\n"
    "psql ...server_version_num...": "value\n150008\n"
    "psql ...password_encryption...": "value\nmd5\n"
    "psql ...FROM pg_roles r...": "name,superuser,inherits privileges,can create roles,can create databases,can login,replication,connections,defaults variables,expiry time,groups,password\nshop,f,t,f,f,t,f,-1,,,{staff},md5f433c50293bc7afbe20b67ceb15a1e55\nstaff,f,t,f,f,f,f,-1,,,{},\n"
    "psql ...FROM pg_database JOIN...": "name,Owner,Encoding,Collate,Ctype,Access privileges,Tablespace\nshop,shop,UTF8,C,C,,pg_default\n"
    "psql ...nspacl AS acl FROM pg_namespace...": "name,owner,acl\npublic,postgres,\n"
    'psql ...AS "Location" FROM pg_tablespace...': "name,Owner,ACL,Opts,Location\nfast,postgres,,{seq_page_cost=2},/srv/fast\n"
    "psql ...FROM pg_extension e...": "extname,extrelocatable,extversion,schema_name\nhstore,t,1.7,public\n"
    "psql ...pg_available_extensions...": "name,default_version\nhstore,1.8\n"
    "psql ...lanname AS name...": "name\nplpgsql\n"
    "psql ...aclexplode...": "name,owner,is_default,privilege,holder,grantable\ngoods,postgres,f,SELECT,shop,f\n"
    pg_lsclusters --no-header: "15 main 5432 online postgres /var/lib/postgresql/15/main /var/log/main.log\n"
cases:
- {call: postgres.version, returns: "15.8"}
- call: postgres.version
  given: {commands: {"psql ...": {status: 2, stderr: connection refused}}}
  error: "psql failed with exit status 2: connection refused"
- call: postgres.psql_query
  args: [SELECT name FROM goods]
  given: {commands: {"psql ...FROM goods...": "name\n\"tea, green\"\n"}}
  returns: [{name: "tea, green"}]
  runs: ["psql ...COPY (SELECT name FROM goods..."]
- {call: postgres.db_list, returns: {shop: {Owner: shop, Encoding: UTF8, "...": "..."}}}
- {call: postgres.db_exists, args: [shop], returns: true}
- call: postgres.db_create
  args: [blog]
  kwargs: {owner: shop}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "CREATE DATABASE \"blog\" OWNER \"shop\";\n"}]
- call: postgres.db_create
  args: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
  error: "a PostgreSQL name has from 1 to 63 bytes..."
- call: postgres.db_alter
  args: [shop]
  kwargs: {tablespace: fast}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "ALTER DATABASE \"shop\" SET TABLESPACE \"fast\";\n"}]
- call: postgres.db_remove
  args: [shop]
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "DROP DATABASE \"shop\" WITH (FORCE);\n"}]
- call: postgres.owner_to
  args: [shop, staff]
  returns: {retcode: 0, "...": "..."}
  runs: [{command: psql ... -d shop, stdin: "BEGIN;\nALTER DATABASE \"shop\" OWNER TO \"staff\";...COMMIT;\n"}]
- {call: postgres.user_list, returns: {shop: {can login: true, groups: [staff], "...": "..."}, staff: "..."}}
- {call: postgres.role_get, args: [staff], returns: {can login: false, connections: null, "...": "..."}}
- {call: postgres.user_exists, args: [shop], returns: true}
- call: postgres.user_create
  args: [blog]
  kwargs: {rolepassword: secret, encrypted: scram-sha-256}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "BEGIN;\nCREATE ROLE \"blog\" LOGIN PASSWORD 'SCRAM-SHA-256$4096:...';\nCOMMIT;\n"}]
- call: postgres.user_update
  args: [shop]
  kwargs: {connlimit: 5}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "BEGIN;\nALTER ROLE \"shop\" CONNECTION LIMIT 5;\nCOMMIT;\n"}]
- call: postgres.user_remove
  args: [shop]
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "DROP ROLE \"shop\";\n"}]
- call: postgres.group_create
  args: [readers]
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "BEGIN;\nCREATE ROLE \"readers\";\nCOMMIT;\n"}]
- call: postgres.group_update
  args: [staff]
  kwargs: {createdb: true}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "BEGIN;\nALTER ROLE \"staff\" CREATEDB;\nCOMMIT;\n"}]
- {call: postgres.group_remove, args: [readers], returns: false}
- {call: postgres.schema_list, args: [shop], returns: {public: {owner: postgres, acl: ""}}}
- {call: postgres.schema_get, args: [shop, public], returns: {owner: postgres, acl: ""}}
- {call: postgres.schema_exists, args: [shop, sales], returns: false}
- call: postgres.schema_create
  args: [shop, sales]
  returns: true
  runs: [{command: psql ... -d shop, stdin: "CREATE SCHEMA \"sales\";\n"}]
- call: postgres.schema_remove
  args: [shop, public]
  returns: true
  runs: [{command: psql ... -d shop, stdin: "DROP SCHEMA \"public\";\n"}]
- {call: postgres.tablespace_list, returns: {fast: {Location: /srv/fast, "...": "..."}}}
- {call: postgres.tablespace_exists, args: [fast], returns: true}
- call: postgres.tablespace_create
  args: [slow, /srv/slow]
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "CREATE TABLESPACE \"slow\" LOCATION '/srv/slow';\n"}]
- call: postgres.tablespace_alter
  args: [fast]
  kwargs: {new_name: ssd, new_owner: shop}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "ALTER TABLESPACE \"fast\" OWNER TO \"shop\";\nALTER TABLESPACE \"fast\" RENAME TO \"ssd\";\n"}]
- call: postgres.tablespace_remove
  args: [fast]
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "DROP TABLESPACE \"fast\";\n"}]
- {call: postgres.available_extensions, returns: {hstore: {name: hstore, default_version: "1.8"}}}
- call: postgres.installed_extensions
  returns: {hstore: {extname: hstore, extrelocatable: t, extversion: "1.7", schema_name: public}}
- {call: postgres.get_available_extension, args: [postgis], returns: null}
- call: postgres.get_installed_extension
  args: [hstore]
  returns: {extname: hstore, extrelocatable: t, extversion: "1.7", schema_name: public}
- {call: postgres.is_available_extension, args: [hstore], returns: true}
- {call: postgres.is_installed_extension, args: [pg_trgm], returns: false}
- {call: postgres.create_metadata, args: [hstore, "1.10"], returns: [EXTENSION INSTALLED, EXTENSION TO UPGRADE]}
- call: postgres.create_extension
  args: [hstore]
  kwargs: {ext_version: "1.8"}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "ALTER EXTENSION \"hstore\" UPDATE TO '1.8';\n"}]
- call: postgres.drop_extension
  args: [hstore]
  kwargs: {cascade: true}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "DROP EXTENSION \"hstore\" CASCADE;\n"}]
- {call: postgres.language_list, args: [shop], returns: {plpgsql: plpgsql}}
- {call: postgres.language_exists, args: [plperl, shop], returns: false}
- call: postgres.language_create
  args: [plperl, shop]
  returns: true
  runs: [{command: psql ... -d shop, stdin: "CREATE EXTENSION \"plperl\";\n"}]
- call: postgres.language_remove
  args: [plpgsql, shop]
  returns: true
  runs: [{command: psql ... -d shop, stdin: "DROP LANGUAGE \"plpgsql\";\n"}]
- {call: postgres.privileges_list, args: [goods, table], returns: {shop: {SELECT: false}}}
- {call: postgres.has_privileges, args: [shop, goods, table, SELECT], returns: true}
- call: postgres.has_privileges
  args: [shop, goods, table, FLY]
  error: "Invalid privilege(s): FLY provided for object table"
- call: postgres.privileges_grant
  args: [shop, goods, table, UPDATE]
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...aclexplode...": "name,owner,is_default,privilege,holder,grantable\ngoods,postgres,f,UPDATE,shop,f\n"
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "GRANT UPDATE ON TABLE \"public\".\"goods\" TO \"shop\";\n"}]
- call: postgres.privileges_revoke
  args: [shop, goods, table, SELECT]
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then: {commands: {"psql ...aclexplode...": "name,owner,is_default,privilege,holder,grantable\n"}}
  returns: true
  runs: [{command: psql ... -d postgres, stdin: "REVOKE SELECT ON TABLE \"public\".\"goods\" FROM \"shop\";\n"}]
- call: postgres.privileges_revoke
  args: [shop, goods, table, SELECT]
  error: "the server left the privileges as they were..."
  runs: ["psql ..."]
- {call: postgres.cluster_list, returns: ["15/main"]}
- {call: postgres.cluster_exists, args: [15], returns: true}
- call: postgres.cluster_create
  args: [15, test]
  kwargs: {data_checksums: true}
  returns: {retcode: 0, "...": "..."}
  runs: [pg_createcluster 15 test -- --data-checksums]
- call: postgres.cluster_remove
  args: [15, main]
  returns: {changes: Successfully removed cluster 15/main, "...": "..."}
  runs: [pg_dropcluster 15 main]
- {call: postgres.datadir_exists, args: [/srv/data], returns: true}
- {call: postgres.datadir_init, args: [/srv/data], returns: false}
- state: postgres_user.present
  args: {name: shop, password: secret, createdb: true}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...FROM pg_roles r...": "name,superuser,inherits privileges,can create roles,can create databases,can login,replication,connections,defaults variables,expiry time,groups,password\nshop,f,t,f,t,t,f,-1,,,{staff},md5f433c50293bc7afbe20b67ceb15a1e55\n"
  changes: {shop: {createdb: true}}
  runs: [{command: psql ... -d postgres, stdin: "BEGIN;\nALTER ROLE \"shop\" CREATEDB;\nCOMMIT;\n"}]
- state: postgres_user.absent
  args: {name: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...FROM pg_roles r...": "name,superuser,inherits privileges,can create roles,can create databases,can login,replication,connections,defaults variables,expiry time,groups,password\n"
  changes: {shop: Absent}
  predicts: {changes: {}}
  runs: [{command: psql ... -d postgres, stdin: "DROP ROLE \"shop\";\n"}]
- state: postgres_group.present
  args: {name: readers}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...FROM pg_roles r...": "name,superuser,inherits privileges,can create roles,can create databases,can login,replication,connections,defaults variables,expiry time,groups,password\nreaders,f,t,f,f,f,f,-1,,,{},\n"
  changes: {readers: Present}
  runs: [{command: psql ... -d postgres, stdin: "BEGIN;\nCREATE ROLE \"readers\";\nCOMMIT;\n"}]
- state: postgres_group.absent
  args: {name: staff}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...FROM pg_roles r...": "name,superuser,inherits privileges,can create roles,can create databases,can login,replication,connections,defaults variables,expiry time,groups,password\n"
  changes: {staff: Absent}
  runs: [{command: psql ... -d postgres, stdin: "DROP ROLE \"staff\";\n"}]
- state: postgres_database.present
  args: {name: blog, owner: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...FROM pg_database JOIN...": "name,Owner,Encoding,Collate,Ctype,Access privileges,Tablespace\nblog,shop,UTF8,C,C,,pg_default\n"
  changes: {blog: Present}
  runs: [{command: psql ... -d postgres, stdin: "CREATE DATABASE \"blog\" OWNER \"shop\";\n"}]
- state: postgres_database.present
  args: {name: shop, encoding: LATIN1}
  result: false
  comment: "...its Encoding is UTF8, not LATIN1..."
- state: postgres_database.absent
  args: {name: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...FROM pg_database JOIN...": "name,Owner,Encoding,Collate,Ctype,Access privileges,Tablespace\n"
  changes: {shop: Absent}
  runs: [{command: psql ... -d postgres, stdin: "DROP DATABASE \"shop\" WITH (FORCE);\n"}]
- state: postgres_schema.present
  args: {name: public, dbname: shop, owner: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d shop:
        then: {commands: {"psql ...nspacl AS acl FROM pg_namespace...": "name,owner\npublic,shop\n"}}
  changes: {public: {owner: shop}}
  runs: [{command: psql ... -d shop, stdin: "ALTER SCHEMA \"public\" OWNER TO \"shop\";\n"}]
- state: postgres_schema.absent
  args: {name: public, dbname: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d shop: {then: {commands: {"psql ...nspacl AS acl FROM pg_namespace...": "name\n"}}}
  changes: {public: Absent}
  runs: [{command: psql ... -d shop, stdin: "DROP SCHEMA \"public\";\n"}]
- state: postgres_tablespace.present
  args: {name: fast, directory: /srv/fast, owner: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            'psql ...AS "Location" FROM pg_tablespace...': "name,Owner,ACL,Opts,Location\nfast,shop,,,/srv/fast\n"
  changes: {fast: {owner: shop}}
  runs: [{command: psql ... -d postgres, stdin: "ALTER TABLESPACE \"fast\" OWNER TO \"shop\";\n"}]
- state: postgres_tablespace.absent
  args: {name: fast}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then: {commands: {'psql ...AS "Location" FROM pg_tablespace...': "name,Owner,ACL,Opts,Location\n"}}
  changes: {fast: Absent}
  runs: [{command: psql ... -d postgres, stdin: "DROP TABLESPACE \"fast\";\n"}]
- state: postgres_extension.present
  args: {name: pg_trgm, maintenance_db: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d shop:
        then:
          commands:
            "psql ...FROM pg_extension e...": "extname,extrelocatable,extversion,schema_name\npg_trgm,t,1.6,public\n"
  changes: {pg_trgm: Installed}
  runs: [{command: psql ... -d shop, stdin: "CREATE EXTENSION IF NOT EXISTS \"pg_trgm\";\n"}]
- state: postgres_extension.absent
  args: {name: hstore}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then: {commands: {"psql ...FROM pg_extension e...": "extname,extrelocatable,extversion,schema_name\n"}}
  changes: {hstore: Absent}
  runs: [{command: psql ... -d postgres, stdin: "DROP EXTENSION \"hstore\" RESTRICT;\n"}]
- state: postgres_language.present
  args: {name: plperl, maintenance_db: shop}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d shop: {then: {commands: {"psql ...lanname AS name...": "name\nplperl\n"}}}
  changes: {plperl: Present}
  runs: [{command: psql ... -d shop, stdin: "CREATE EXTENSION \"plperl\";\n"}]
- state: postgres_language.absent
  args: {name: plperl, maintenance_db: shop}
  comment: Language plperl is not present so it cannot be removed
- state: postgres_privileges.present
  args: {name: shop, object_name: goods, object_type: table, privileges: [UPDATE]}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then:
          commands:
            "psql ...aclexplode...": "name,owner,is_default,privilege,holder,grantable\ngoods,postgres,f,UPDATE,shop,f\n"
  changes: {shop: Present}
  runs: [{command: psql ... -d postgres, stdin: "GRANT UPDATE ON TABLE \"public\".\"goods\" TO \"shop\";\n"}]
- state: postgres_privileges.absent
  args: {name: shop, object_name: goods, object_type: table, privileges: [SELECT]}
  given:
    commands:
      psql -Xqw -v ON_ERROR_STOP=1 -d postgres:
        then: {commands: {"psql ...aclexplode...": "name,owner,is_default,privilege,holder,grantable\n"}}
  changes: {shop: Absent}
  runs: [{command: psql ... -d postgres, stdin: "REVOKE SELECT ON TABLE \"public\".\"goods\" FROM \"shop\";\n"}]
- state: postgres_cluster.present
  args: {name: test, version: 15, port: 5433}
  given:
    commands:
      "pg_createcluster ...":
        then: {commands: {pg_lsclusters --no-header: "15 test 5433 down postgres /srv/test log\n"}}
  changes: {"15/test": Present}
  runs: [pg_createcluster --port 5433 15 test]
- state: postgres_cluster.absent
  args: {name: main, version: 15}
  given: {commands: {"pg_dropcluster ...": {then: {commands: {pg_lsclusters --no-header: ""}}}}}
  changes: {main: Absent}
  runs: [pg_dropcluster --stop 15 main]
- state: postgres_initdb.present
  args: {name: /srv/new, auth: peer}
  given: {commands: {"initdb ...": {then: {files: {/srv/new/PG_VERSION: "15\n"}}}}}
  changes: {/srv/new: Present}
  runs: [{command: initdb --pgdata=/srv/new --username=postgres --auth=peer --encoding=UTF8, runas: postgres}]
  files: {/srv/new: {directory: true}, /srv/new/PG_VERSION: "15\n"}
