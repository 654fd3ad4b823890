package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
)

const (
	payloadSize = 400
	// lanes is the number of runs that are open at once. When one ends, the next takes its lane.
	lanes     = 1024
	runLength = 100
	batchSize = 1000
)

// entry is one event of the workload, known by its place. Entry n belongs to lane n mod lanes.
type entry int

func (e entry) lane() int { return int(e) % lanes }
func (e entry) seq() int  { return int(e) / lanes % runLength }

// run numbers the runs from 0.
func (e entry) run() int { return int(e)/(lanes*runLength)*lanes + e.lane() }

// key is an idempotency key that looks random, as callers' keys do.
func (e entry) key() string { return strconv.FormatUint(uint64(e+1)*0x9e3779b97f4a7c15, 16) }

func (e entry) payload() []byte {
	pool := payloads()
	return pool[int(e)%len(pool)]
}

// payloads are so many that no compressor's window holds one twice.
var payloads = sync.OnceValue(func() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	pool := make([][]byte, 20_011)
	for i := range pool {
		pool[i] = newPayload(random)
	}
	return pool
})

var words = strings.Fields(`the to your you a and of for is I in flight with on reservation please will be can that
	this have would it if are change from not booking payment me or like as need my any at know let details there
	economy user help card cancel refund upgrade baggage passenger insurance total price available confirm proceed
	departure arrival cabin business return seat gift credit balance certificate thank assistance further option
	date time cost difference original method delayed policy unable agent transfer direct stop request update checked
	successfully following information provide could however since within hours member gold silver regular trip
	morning evening cheapest earliest airport inconvenience apologize understand compensation eligible additional`)

// newPayload returns JSON that is partly keys, partly identifiers and partly prose, as an agent's messages are.
func newPayload(random *rand.Rand) []byte {
	text := fmt.Appendf(nil, `{"role":"tool","tool_call_id":"call_%016x","name":"get_%s_%s","reservation_id":"%06X","amount":%d,"created_at":"2024-05-%02dT%02d:%02d:%02d","content":"`,
		random.Uint64(), words[random.IntN(len(words))], words[random.IntN(len(words))], random.IntN(1<<24),
		random.IntN(2000), 1+random.IntN(28), random.IntN(24), random.IntN(60), random.IntN(60))
	for len(text) < payloadSize {
		// The product of two draws favours the common words.
		text = append(append(text, words[int(random.Float64()*random.Float64()*float64(len(words)))]...), ' ')
		if random.IntN(12) == 0 {
			text = fmt.Appendf(text, "HAT%03d ", random.IntN(1000))
		}
	}
	return append(text[:payloadSize-2], `"}`...)
}

// appender is a log under test.
type appender interface {
	// append returns once the entry is durable. A lane has one caller at a time.
	append(entry) error
	Close() error
}

// fill appends the entries from begin up to end. The writers divide the lanes among them.
func fill(log appender, writers, begin, end int) error {
	return together(writers, func(writer int) error {
		for n := begin + writer; n < end; n += writers {
			if err := log.append(entry(n)); err != nil {
				return err
			}
		}
		return nil
	})
}
