package server

import (
	"io"
	"net/http"
	"slices"
	"time"
)

// chunk is how much a reader must take within the timeout, and how much a client must move to count as not stalled.
const chunk = 256 << 10

// paced times slow senders and slow readers out, notes when they stall, and lets Close wait for every handler.
func (s *Server) paced(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.handlers.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer s.handlers.RUnlock()
		c := connectionOf(r.Context())
		c.resume()
		defer func() { c.stall(time.Now()) }()
		paced := &pacedWriter{ResponseWriter: w, control: http.NewResponseController(w), connection: c, patience: s.config.Timeout}
		if hasTooManyLines(r.Header) {
			// As net/http answers a header that is too long, and without waiting for a body.
			_ = paced.control.SetReadDeadline(time.Now())
			w.Header().Set("Connection", "close")
			http.Error(paced, "the header has too many lines", http.StatusRequestHeaderFieldsTooLarge)
			return
		}
		if size := r.ContentLength; size != 0 {
			if size < 0 || size > s.config.MaxBody {
				size = s.config.MaxBody
			}
			body := &pacedBody{ReadCloser: r.Body, control: paced.control, connection: c, deadline: time.Now()}
			body.extend(s.config.Timeout + time.Duration(size>>20)*time.Second)
			// On a copy, since net/http goes by the type of its own request's body.
			r = r.WithContext(r.Context())
			r.Body = body
		}
		next.ServeHTTP(paced, r)
	})
}

// pacedBody adds up the waits for each chunk, so that a sender which trickles counts as stalled.
type pacedBody struct {
	io.ReadCloser
	control    *http.ResponseController
	connection *connection
	deadline   time.Time
	waited     time.Duration
	received   int
}

// extend gives the sender more time. It is not for a body that has come whole.
func (b *pacedBody) extend(by time.Duration) {
	b.deadline = b.deadline.Add(by)
	_ = b.control.SetReadDeadline(b.deadline)
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	since := time.Now().Add(-b.waited)
	b.connection.stall(since)
	defer b.connection.resume()
	n, err := b.ReadCloser.Read(buffer)
	if b.waited, b.received = time.Since(since), b.received+n; b.received >= chunk {
		b.waited, b.received = 0, 0
	}
	return n, err
}

// pacedWriter gives each part of an answer its own deadline, so that a long one may take long and a stalled one may not.
type pacedWriter struct {
	http.ResponseWriter
	control    *http.ResponseController
	connection *connection
	patience   time.Duration
	status     int
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *pacedWriter) Write(data []byte) (written int, _ error) {
	defer w.connection.resume()
	for part := range slices.Chunk(data, chunk) {
		now := time.Now()
		w.connection.stall(now)
		_ = w.control.SetWriteDeadline(now.Add(w.patience))
		n, err := w.ResponseWriter.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is what a [http.ResponseController] calls.
func (w *pacedWriter) FlushError() error {
	w.connection.stall(time.Now())
	defer w.connection.resume()
	return w.control.Flush()
}
