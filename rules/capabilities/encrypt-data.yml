rule:
  meta:
    name: encrypt data
    namespace: data-manipulation/encryption
    authors:
      - Blastcell
    description: Through a library, or with ChaCha's constant.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: EVP_EncryptInit_ex
      - import: AES_set_encrypt_key
      - import: advapi32.CryptEncrypt
      - import: bcrypt.BCryptEncrypt
      - substring: expand 32-byte k
