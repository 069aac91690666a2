# The web minions are never sent this.
admin_password: not-a-real-one
