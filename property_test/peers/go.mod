module github.com/sluice/sluice/property_test/peers

go 1.26.0

require (
	github.com/sluice/sluice v0.0.0
	golang.org/x/sync v0.25.0
	pgregory.net/rapid v1.3.0
)

replace github.com/sluice/sluice => ../../
