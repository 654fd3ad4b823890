@in interop
@replace /vault/ => vault/
@replace https://s3.example.com => "$S3_ENDPOINT"
@run docket restore
exits 1 docket import "$sample"
docket import --dir standby "$sample"

@save settings.yaml
docket init --dir configured
sed "s|https://s3.example.com|$S3_ENDPOINT|; s|/run/secrets/s3|$S3_CREDENTIALS|; s|/agents|/configured|" settings.yaml >configured/config.yaml
docket import --dir configured "$sample"
prints 'docket check --dir configured --json' '..."mirrored":...'

@skip only AWS can judge a policy
@skip it names the hosts of AWS
@skip it is a benchmark
