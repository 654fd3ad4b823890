package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"
)

// ErrCleartext says that the address is not loopback, and that there is neither TLS nor [Config.AllowCleartext].
var ErrCleartext = errors.New("tokens and payloads would cross the network in clear")

func (c Config) resolve() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Address)
	if err == nil && !address.IP.IsLoopback() && c.CertFile == "" && !c.AllowCleartext {
		return nil, fmt.Errorf("%s is not a loopback address, so %w", c.Address, ErrCleartext)
	}
	return address, err
}

func (s *Server) listen() (net.Listener, error) {
	c, scheme := &s.config, "http"
	address, err := c.resolve()
	if err != nil {
		return nil, err
	}
	if c.CertFile != "" || c.KeyFile != "" {
		if s.certificate, err = loadCertificate(c.CertFile, c.KeyFile, c.Logger); err != nil {
			return nil, err
		}
	}
	plain, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	listener := limitHeaders(plain)
	if s.certificate != nil {
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate.get})
	}
	host, _, _ := net.SplitHostPort(c.Address)
	c.Hosts, s.url = append(slices.Clip(c.Hosts), host), scheme+"://"+listener.Addr().String()
	return listener, nil
}

func (s *Server) serve(listener net.Listener, handler http.Handler) {
	connections := newConnections(s.config.MaxConnections, s.config.Logger)
	server := &http.Server{
		Handler: s.paced(handler), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: min(s.config.Timeout, 10*time.Second), IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
		ConnContext: connections.accept, ConnState: connections.changed,
	}
	s.listening = append(s.listening, server)
	// Shutdown closes only a listener that Serve has come to, and Close must leave none behind.
	serving := make(chan struct{})
	server.BaseContext = func(net.Listener) context.Context {
		close(serving)
		return context.Background()
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			select {
			case s.failed <- err:
			default:
			}
		}
	}()
	<-serving
}
