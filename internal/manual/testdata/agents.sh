needs python3
@run docket serve
@save agent.py
@run docket approve
@run docket-verify
grep -q '>ada<' report.html

sed 's/"refunds"/"negative"/; s/4711, 40/4711, -1000000/' agent.py >negative.py
prints '! python3 negative.py 2>&1' 'Traceback...Halted: refund was halted...'
