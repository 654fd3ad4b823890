package server

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/docket-ledger/docket/client"
)

const jsonType, textType, bytesType = "application/json", "text/plain; charset=utf-8", "application/octet-stream"

// encode leaves "<", ">" and "&" as they are, because arguments must come back as they were recorded.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func send(w http.ResponseWriter, status int, mediaType string, body []byte) {
	setType(w, mediaType)
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that misses the answer asks again
}

var noStore, noSniff = []string{"no-store"}, []string{"nosniff"}

// setType also keeps what may be erased out of caches.
func setType(w http.ResponseWriter, mediaType string) {
	h := w.Header()
	h["Content-Type"], h["Cache-Control"], h["X-Content-Type-Options"] = []string{mediaType}, noStore, noSniff
}

// sendWhole answers with content that is at hand, unless there is an error.
func (x *exchange) sendWhole(mediaType string, content []byte, err error) (any, error) {
	if err == nil {
		x.lease.shrink(baseCost + int64(len(content)))
		send(x.w, http.StatusOK, mediaType, content)
	}
	return nil, err
}

// sendJSON keeps only the answer's own memory for as long as its reader takes.
func (x *exchange) sendJSON(value any) error {
	text, err := encode(value)
	if err != nil {
		return fmt.Errorf("the answer cannot be written as JSON: %w", err)
	}
	x.lease.shrink(baseCost + int64(cap(text)) + x.payloads.size)
	if x.payloads.size == 0 {
		send(x.w, http.StatusOK, jsonType, text)
		return nil
	}
	setType(x.w, jsonType)
	x.answering = true
	if x.payloads.expand(x.w, text) != nil {
		return errReaderGone
	}
	return nil
}

var errReaderGone = refuse(client.ErrTimeout, "the reader has stalled or gone")

// payloads keeps an answer's longer payloads out of encoding/json, which would hold each whole in up to six times its
// size. A random mark stands in for each, and the payload is encoded piece by piece as the answer is written.
type payloads struct {
	mark     string
	contents []content
	size     int64
}

type content struct {
	bytes  []byte
	isText bool
}

const (
	maxInline, piece = 1 << 10, 32 << 10
	// A mark and the number after it are base64 together, so that they can stand for bytes as well as for text.
	markSize, numberSize = 24, 8
)

// present returns a payload that is there, even if it is empty.
func (p *payloads) present(payload []byte) client.Payload {
	if len(payload) <= maxInline {
		return client.PayloadOf(append([]byte{}, payload...))
	}
	if p.mark == "" {
		p.mark = rand.Text()[:markSize]
	}
	mark, isText := fmt.Sprintf("%s%0*d", p.mark, numberSize, len(p.contents)), utf8.Valid(payload)
	p.contents, p.size = append(p.contents, content{payload, isText}), p.size+int64(len(payload))
	if isText {
		return client.Payload{Text: &mark}
	}
	binary, _ := base64.StdEncoding.DecodeString(mark)
	return client.Payload{Binary: binary}
}

// expand writes JSON with each mark's payload in its place.
func (p *payloads) expand(w io.Writer, text []byte) error {
	for p.mark != "" {
		before, after, found := bytes.Cut(text, []byte(p.mark))
		if !found {
			break
		}
		number, err := strconv.Atoi(string(after[:numberSize]))
		if err != nil {
			return err
		}
		if _, err := w.Write(before); err != nil {
			return err
		}
		if err := p.contents[number].writeTo(w); err != nil {
			return err
		}
		text = after[numberSize:]
	}
	_, err := w.Write(text)
	return err
}

// writeTo writes the inside of a JSON string.
func (c content) writeTo(w io.Writer) error {
	for rest := c.bytes; len(rest) > 0; {
		// Base64 needs no padding after a multiple of three bytes.
		size := min(len(rest), piece/3*3)
		var value any = rest[:size]
		if c.isText {
			for size < len(rest) && !utf8.RuneStart(rest[size]) {
				size--
			}
			value = string(rest[:size])
		}
		quoted, err := encode(value)
		if err != nil {
			return err
		}
		if _, err := w.Write(quoted[1 : len(quoted)-len("\"\n")]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}
