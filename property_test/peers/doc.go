// Package peers compares Sluice with the libraries that it can replace, on generated input.
// It is a module of its own, so that Sluice does not depend on them.
package peers
