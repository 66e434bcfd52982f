// Package withprom tests poolotel and poolprom on one pool. It is a module of its own
// so that users of either inherit nothing of the other.
package withprom
