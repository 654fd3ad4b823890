needs curl
@run docket serve
prints 'docket show first' '...completed...Hello...'
stop

@save .docket/tenants.yaml
docket init --dir .docket/ledgers/acme
echo 'default: allow' >.docket/acme.yaml
serve
DOCKET_URL+=/tenants/acme
exits 22 api runs '{"mode": "observed", "name": "second"}'
DOCKET_TOKEN=$(docket token create --role write --tenant acme)
api runs '{"mode": "observed", "name": "second"}'
