! An allocatable array is put on the device by `target enter data`, and deallocated on the host with no exit.
program allocatable_array
  implicit none
  integer, parameter :: n = 16 * 1024 * 1024
  real, allocatable :: field(:)
  character(len=8) :: mode

  call get_command_argument(1, mode)
  allocate(field(n))
  call enter(field)
  if (mode == 'fixed') call leave(field)
  deallocate(field)

contains

  subroutine enter(values)
    real :: values(n)
    !$omp target enter data map(alloc: values) ! LEAK
    !$omp target map(alloc: values)
    values(1) = 1
    !$omp end target
  end subroutine enter

  subroutine leave(values)
    real :: values(n)
    !$omp target exit data map(release: values)
  end subroutine leave

end program allocatable_array
