package main

// latency is the median time of one writer's appends, once every lane has a run.
func latency[L appender](b *bench) func(L) (float64, error) {
	return func(log L) (float64, error) {
		if err := fill(log, 1, 0, lanes); err != nil {
			return 0, err
		}
		return medianTime(b.appends, func(i int) error { return log.append(entry(lanes + i)) })
	}
}

func throughput[L appender](writers, events int) func(L) (float64, error) {
	return func(log L) (float64, error) {
		return rate(events, func() error { return fill(log, writers, 0, events) })
	}
}

func (b *bench) oneWriter() error {
	// Tessera knows no runs, so it has none to open first.
	tessera := func(t *tesseraLog) (float64, error) {
		return medianTime(b.appends/4, func(i int) error { return t.append(entry(i)) })
	}
	times, err := b.interleave(
		onFresh(b, b.newDocket, latency[*docketLog](b)), onFresh(b, newBare, latency[bareLog](b)), onFresh(b, b.newTessera(1), tessera))
	if err != nil {
		return err
	}
	b.atMost("1 writer, durable append: bare Pebble", times[0], times[1], seconds, 1.5)
	b.atLeast("1 writer, durable append: Tessera", times[0], times[2], seconds, 5)
	return nil
}

func (b *bench) receipt() error {
	docket := func(d *docketLog) (float64, error) {
		if err := fill(d, lanes, 0, lanes); err != nil {
			return 0, err
		}
		return medianTime(b.appends/4, func(i int) error {
			if err := d.append(entry(lanes + i)); err != nil {
				return err
			}
			return d.prove(entry(lanes + i))
		})
	}
	tessera := func(t *tesseraLog) (float64, error) {
		return medianTime(b.receipts, func(i int) error { return t.appendAndProve(entry(i)) })
	}
	times, err := b.interleave(onFresh(b, b.newDocket, docket), onFresh(b, b.newTessera(1), tessera))
	if err != nil {
		return err
	}
	b.atLeast("1 writer, append and signed receipt: Tessera", times[0], times[1], seconds, 100)
	return nil
}

func (b *bench) crowdOfWriters() error {
	const writers = 64
	rates, err := b.interleave(
		onFresh(b, b.newDocket, throughput[*docketLog](writers, b.crowd)),
		onFresh(b, b.newTessera(writers), throughput[*tesseraLog](writers, b.crowd)),
		onFresh(b, newSQLite, throughput[*sqliteLog](writers, b.crowd)))
	if err != nil {
		return err
	}
	b.atLeast("64 writers: Tessera", rates[0], rates[1], perSecond, 2)
	b.atLeast("64 writers: SQLite", rates[0], rates[2], perSecond, 2)
	return nil
}

// writerOfBatches sends its batches to the lanes in turn.
func (b *bench) writerOfBatches() error {
	each := func(appendBatch func(i int) error) (float64, error) {
		return rate(b.batches*batchSize, func() (err error) {
			for i := 0; i < b.batches && err == nil; i++ {
				err = appendBatch(i)
			}
			return err
		})
	}
	docket := func(d *docketLog) (float64, error) {
		if err := fill(d, lanes, 0, lanes); err != nil {
			return 0, err
		}
		return each(func(i int) error {
			return d.appendBatch(d.id(entry(i%lanes)), 1+i/lanes*batchSize, entry(i*batchSize), batchSize)
		})
	}
	tessera := func(t *tesseraLog) (float64, error) {
		return each(func(i int) error { return t.appendBatch(entry(i * batchSize)) })
	}
	rates, err := b.interleave(onFresh(b, b.newDocket, docket), onFresh(b, b.newTessera(batchSize), tessera))
	if err != nil {
		return err
	}
	b.atLeast("Batches of 1,000: Tessera", rates[0], rates[1], perSecond, 1.5)
	return nil
}
