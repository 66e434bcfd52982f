// Package embedded runs a NATS server in this process, for the example and the tests.
package embedded

import (
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A Server is a JetStream server that listens on loopback.
type Server struct {
	*server.Server
	options *server.Options
}

// Start runs a server on a free port. It keeps its streams in dir. Each of tune may
// change its options first.
func Start(dir string, tune ...func(*server.Options)) (*Server, error) {
	s := &Server{options: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true, NoLog: true,
	}}
	for _, change := range tune {
		change(s.options)
	}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload changes the options of the running server.
func (s *Server) Reload(change func(*server.Options)) error {
	change(s.options)
	return s.ReloadOptions(s.options.Clone())
}

// URL returns the address for clients.
func (s *Server) URL() string { return s.ClientURL() }

// Restart stops the server, and starts another on the same port and data.
func (s *Server) Restart() error {
	s.Stop()
	next, err := server.NewServer(s.options.Clone())
	if err != nil {
		return err
	}
	s.Server = next
	next.Start()
	if !next.ReadyForConnections(time.Minute) {
		s.Stop()
		return errors.New("the embedded NATS server did not start")
	}
	s.options.Port = next.Addr().(*net.TCPAddr).Port
	return nil
}

// Stop returns when the server has stopped.
func (s *Server) Stop() {
	if s.Server != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}
