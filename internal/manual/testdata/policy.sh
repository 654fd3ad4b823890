@save rules.yaml
prints 'docket policy check rules.yaml 2>&1 >/dev/null' ''
@save comments.yaml
docket policy check comments.yaml
sed 's/when: |/when: >/' comments.yaml >folded.yaml
prints 'docket policy check folded.yaml 2>&1 || true' '...line 5: YAML joins this line to the // comment...'
@save reviews.yaml
docket policy check reviews.yaml
@save intervene.yaml
sed 's/pause .*or: //' intervene.yaml >thresholds.yaml
for file in intervene.yaml thresholds.yaml; do
	grep -A2 '^approvers:' rules.yaml >>$file
	docket policy check $file
done

@replace docket keygen supervisor => docket keygen supervisor >printed
@run docket keygen
cmp printed supervisor.pub
tickets
@replace RUN => close-T-1
@run docket approve
prints tickets '...the run is complete.'
@save tools.yaml
grep -A2 '^approvers:' rules.yaml >>tools.yaml
prints 'docket policy check tools.yaml 2>&1 >/dev/null' ''
