docket init
docket import "$sample"
sed 's/471/481/g; s/"id":"\(order\|refund\)/&-2/' "$sample" >chat.json
@replace RUN => 1
@run docket erase
prints 'docket show 1 --json' '..."payload_state":"erased"...'
@run docket hold
exits 1 docket erase 10 --reason 'within the period'
@run docket show 0
