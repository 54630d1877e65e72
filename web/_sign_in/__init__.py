"""Finding out who someone is: by a local password, an LDAP directory or an OpenID Connect provider."""
