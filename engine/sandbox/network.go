package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/engine/sandbox/guest"
	"github.com/docket-ledger/docket/event"
)

// hostHeaders could make a request other than the one that a pattern matched.
var hostHeaders = []string{
	"Host", "Connection", "Upgrade", "Transfer-Encoding", "Content-Length", "Te", "Trailer", "Proxy-Authorization", "Proxy-Connection",
	"X-Http-Method", "X-Http-Method-Override", "X-Method-Override", "X-Forwarded-Host", "X-Original-Url", "X-Rewrite-Url",
}

// fetch makes a module's request. A failure of the network is the module's to handle.
func (x *execution) fetch(request guest.Request) (*guest.Response, error) {
	response, err := x.send(request)
	if refusal, ok := errors.AsType[*denial](err); ok {
		x.deny(refusal)
	}
	x.checkTime()
	if err == nil && len(response.Body) > maxHTTPBody {
		x.pastLimit("an HTTP reply has more than %s", size(maxHTTPBody))
	}
	return response, err
}

func (x *execution) send(request guest.Request) (*guest.Response, error) {
	outgoing, err := http.NewRequestWithContext(x.ctx, request.Method, request.URL, bytes.NewReader(request.Body))
	if err != nil {
		return nil, deny(event.DeniedNetwork, request.Method+" "+request.URL, "it is not a valid request")
	}
	for name, values := range request.Header {
		name = http.CanonicalHeaderKey(name)
		// Some servers take an underscore for a hyphen.
		if slices.Contains(hostHeaders, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			return nil, deny(event.DeniedNetwork, request.Method+" "+request.URL, "a module cannot set the header "+name)
		}
		outgoing.Header[name] = append(outgoing.Header[name], values...)
	}
	client := http.Client{Transport: guardedTransport{x}, CheckRedirect: func(_ *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects {
			return fmt.Errorf("past the limit of %d redirects", maxRedirects)
		}
		return nil
	}}
	response, err := client.Do(outgoing)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxHTTPBody+1))
	return &guest.Response{URL: response.Request.URL.String(), Status: response.StatusCode, Header: response.Header, Body: body}, err
}

// guardedTransport sees every request, and so every redirect.
type guardedTransport struct{ *execution }

func (g guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t, addresses, err := g.admit(request)
	if err != nil {
		return nil, err
	}
	if g.config.Authorize != nil {
		request = request.Clone(g.ctx)
		if err := g.config.Authorize(request); err != nil {
			return nil, err
		}
	}
	// Dialed here, and not by the transport's goroutine, so that it is known for sure whether anything was reached.
	conn, err := g.dial(addresses, t.port)
	if err != nil {
		return nil, err
	}
	g.reached = true
	context.AfterFunc(g.ctx, func() { conn.Close() })
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig:   &tls.Config{RootCAs: g.config.RootCAs, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxHTTPHeader,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		// The transport may have refused the request before it took the connection.
		conn.Close()
	}
	return response, err
}

// admit returns the addresses that a request may go to. They are dialed as they are, so a name cannot change after its check.
func (g guardedTransport) admit(request *http.Request) (target, []netip.Addr, error) {
	refuse := func(reason string) (target, []netip.Addr, error) {
		if request.Response != nil {
			reason += "; redirected from " + request.Response.Request.URL.Redacted()
		}
		return target{}, nil, deny(event.DeniedNetwork, request.Method+" "+request.URL.Redacted(), reason)
	}
	t, err := g.grants.match(request.Method, request.URL)
	if err != nil {
		return refuse(err.Error())
	}
	// A pattern matches an address only by naming it.
	if address, err := netip.ParseAddr(t.host); err == nil {
		return t, []netip.Addr{address}, nil
	}
	addresses, err := g.config.Resolve(g.ctx, t.host)
	if err != nil || len(addresses) == 0 {
		return t, nil, cmp.Or(err, fmt.Errorf("%s has no address", t.host))
	}
	for _, address := range addresses {
		if !isPublic(address) && !slices.Contains(g.grants.PrivateAddresses, address.Unmap()) {
			return refuse(fmt.Sprintf("%s resolves to the private address %s, which the manifest does not name", t.host, address.Unmap()))
		}
	}
	return t, addresses, nil
}

func (g guardedTransport) dial(addresses []netip.Addr, port string) (conn net.Conn, err error) {
	deadline, _ := g.ctx.Deadline()
	for i, address := range addresses {
		// An address that does not answer must leave time for the others.
		ctx, cancel := context.WithTimeout(g.ctx, time.Until(deadline)/time.Duration(min(len(addresses)-i, 4)))
		conn, err = g.config.Dial(ctx, "tcp", net.JoinHostPort(address.Unmap().String(), port))
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}
