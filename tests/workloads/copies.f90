! Arrays of one size that only memset touches. Prints each one's address and name.
module fields
  implicit none
  type field
    real(8), allocatable :: old(:), new(:)
  end type
  type(field) :: heat
  integer(8), allocatable :: counts(:)
  real(4), allocatable :: flux(:, :)
contains
  subroutine build(length)
    integer, intent(in) :: length
    allocate (heat%old(length), heat%new(length))
    allocate (counts(length), flux(length, 2))
  end subroutine

  subroutine step(length)
    use iso_c_binding
    integer, intent(in) :: length
    interface
      subroutine fill(start, byte, bytes) bind(c, name='memset')
        import
        integer(c_intptr_t), value :: start
        integer(c_int), value :: byte
        integer(c_size_t), value :: bytes
      end subroutine
    end interface
    call fill(loc(heat%old), 0, 8_c_size_t * length)
    call fill(loc(heat%new), 0, 8_c_size_t * length)
    call fill(loc(counts), 0, 8_c_size_t * length)
    call fill(loc(flux), 0, 8_c_size_t * length)
  end subroutine
end module

program copies
  use fields
  implicit none
  integer :: length, round
  length = 2**18 + command_argument_count()
  call build(length)
  do round = 1, 1000
    call step(length)
  end do
  print '(i0, a)', loc(heat%old), ' real(kind=8) :: old', loc(heat%new), ' real(kind=8) :: new', &
    loc(counts), ' integer(kind=8) :: counts', loc(flux), ' real(kind=4) :: flux'
end program
