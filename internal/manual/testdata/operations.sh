export DOCKET_PASSPHRASE='open sesame'
mkdir backups
@replace /vault/ => vault/
@replace /replicated/ => replicated/
@replace /backups/ => backups/
@run docket init
docket import "$sample"
@run docket check
@run docket restore

# The original goes on, and so leaves the restored copy behind its guard.
echo '[{"role":"user","content":"Hello"}]' >hello.json
docket import hello.json
mv restored old
@run --succeeds
