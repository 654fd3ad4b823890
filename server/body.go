package server

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/server/internal/traces"
)

// receive reads the body of a POST.
func (x *exchange) receive() (err error) {
	limit := x.server.config.MaxBody
	if x.route.lane == tracing {
		limit = min(limit, traces.DefaultMaxBody)
	}
	if x.r.ContentLength > limit {
		return tooLarge(limit)
	}
	if x.r.ContentLength == 0 || x.route.method != post {
		return nil
	}
	if x.route.lane != tracing {
		if err := checkIsJSON(x.r.Header); err != nil {
			return err
		}
	}
	if x.body, err = x.readBody(limit); err == nil {
		x.r.Body = http.NoBody
		x.held += int64(len(x.body))
	}
	return err
}

func checkIsJSON(header http.Header) error {
	if given := header.Get("Content-Type"); given != jsonType {
		if mediaType, _, _ := mime.ParseMediaType(given); mediaType != jsonType {
			return refuse(client.ErrMediaType, "send the body with \"Content-Type: application/json\"")
		}
	}
	if encoding := header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return refuse(client.ErrMediaType, "send the body without a Content-Encoding")
	}
	return nil
}

// readBody takes memory as the bytes come, and not by the length that the sender has announced.
func (x *exchange) readBody(limit int64) ([]byte, error) {
	var parts [][]byte
	for size, ended := int64(0), false; !ended; {
		step := min(max(size, 4<<10), chunk)
		if x.r.ContentLength >= 0 {
			step = min(step, x.r.ContentLength-size)
		}
		asked := time.Now()
		if err := x.lease.grow(x.ctx, size+step); err != nil {
			return nil, err
		}
		// The wait for memory is not the sender's doing.
		if body, paced := x.r.Body.(*pacedBody); paced {
			body.extend(time.Since(asked))
		}
		part := make([]byte, step)
		n, err := fill(x.r.Body, part)
		parts, size = append(parts, part[:n]), size+int64(n)
		switch ended = errors.Is(err, io.EOF) || size == x.r.ContentLength; {
		case size > limit:
			return nil, tooLarge(limit)
		case ended && len(parts) == 1:
			return parts[0], nil
		case ended:
			if err := x.lease.grow(x.ctx, 2*size); err != nil {
				return nil, err
			}
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, refuse(client.ErrTimeout, "the body came too slowly")
		case err != nil && x.route.lane == tracing:
			return nil, refuse(client.ErrUnavailable, "the body is cut short, and can be sent again")
		case err != nil:
			return nil, invalid("the body is cut short or broken")
		}
	}
	return slices.Concat(parts...), nil
}

// fill is io.ReadFull, but that it tells a body's proper end from a cut.
func fill(body io.Reader, buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = body.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

func tooLarge(limit int64) error {
	return refuse(client.ErrTooLarge, "the body is past the limit of %d bytes", limit)
}

// read decodes the request's body. None is the same as an empty object.
func (x *exchange) read(request any) error {
	body := x.body
	if x.body = nil; len(body) == 0 {
		return nil
	}
	values, copies := int64(rawjson.CountValues(body)), int64(writeCopies)
	// Only these are parsed whole. Any other list is refused as soon as it is too long.
	if _, proposes := request.(*client.Proposal); proposes {
		if copies = parseCopies; values > maxValues {
			return refuse(client.ErrTooLarge, "the arguments have more than %d JSON values; send bulk data as a string", maxValues)
		}
	}
	x.held += (copies-1)*int64(len(body)) + valueCost*min(values, maxValues)
	if err := x.reserve(0); err != nil {
		return err
	}
	return decodeStrictly(body, request)
}
