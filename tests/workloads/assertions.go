// Values that are reached through interfaces.
package main

type shape interface{ sides() int }

type square struct {
	label [6]int
	side  int
}

type circle struct{ centre, radius int }

// Is kept in the interface's word itself.
type handle struct{ target *circle }

func (it *square) sides() int { return it.side }
func (it circle) sides() int  { return it.radius }
func (handle) sides() int     { return 1 }

//go:noinline
func measure(shapes []shape) (sum int) {
	for at := range shapes {
		switch it := shapes[at*4099%len(shapes)].(type) {
		case *square:
			sum += it.side
		case circle:
			sum += it.radius
		case handle:
			sum += it.target.centre
		}
	}
	return
}

//go:noinline
func both(first, second interface{}) int {
	return second.(*square).side + first.(circle).radius
}

func main() {
	shapes := make([]shape, 3<<17)
	for at := 0; at < len(shapes); at += 3 {
		shapes[at] = &square{side: at}
		shapes[at+1] = circle{at, at}
		shapes[at+2] = handle{&circle{at, at}}
	}
	sum := 0
	for round := 0; round < 20; round++ {
		sum += measure(shapes)
		for at := 0; at < len(shapes); at += 3 {
			which := at * 4099 % len(shapes)
			sum += both(shapes[which+1], shapes[which])
			sum += shapes[(which+3<<16)%len(shapes)+1].sides()
		}
	}
	println(sum)
}
