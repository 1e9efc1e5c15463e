! Heat in a plate, with the loops in the order that a C programmer would give them.
program heat
  implicit none
  integer, parameter :: n = 2500
  real(8), allocatable :: old(:, :), new(:, :)
  integer :: step

  allocate(old(n, n), new(n, n))
  old = 1
  new = 1
  old(1, :) = 100
  do step = 1, 16
    call relax(old, new)
    call relax(new, old)
  end do
  print *, old(2, 2)

contains

  subroutine relax(from, to)
    real(8), intent(in) :: from(:, :)
    real(8), intent(inout) :: to(:, :)
    integer :: i, j
#ifdef FIXED
    do j = 2, n - 1
      do i = 2, n - 1
#else
    do i = 2, n - 1
      do j = 2, n - 1
#endif
        to(i, j) = (from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1)) / 4
      end do
    end do
  end subroutine
end program
