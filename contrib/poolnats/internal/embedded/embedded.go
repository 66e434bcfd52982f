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
	dir     string
	port    int
	running *server.Server
}

// Start runs a server on a free port. It keeps its streams in dir.
func Start(dir string) (*Server, error) {
	s := &Server{dir: dir, port: server.RANDOM_PORT}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// URL returns the address for clients.
func (s *Server) URL() string { return s.running.ClientURL() }

// Restart stops the server, and starts another on the same port and data.
func (s *Server) Restart() error {
	s.Stop()
	next, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: s.port, JetStream: true, StoreDir: s.dir, NoSigs: true, NoLog: true,
	})
	if err != nil {
		return err
	}
	s.running = next
	next.Start()
	if !next.ReadyForConnections(time.Minute) {
		s.Stop()
		return errors.New("the embedded NATS server did not start")
	}
	s.port = next.Addr().(*net.TCPAddr).Port
	return nil
}

// Stop returns when the server has stopped.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
	}
}
