! A derived type's allocatable component is put on the device, and then allocated again at another size.
! The first one's copy stays on the device, with nothing left on the host that names it.
program component
  use mpi
  implicit none
  type grid
    real, allocatable :: cells(:)
  end type grid
  integer, parameter :: n = 16 * 1024 * 1024
  type(grid) :: mesh
  real, allocatable :: coarse(:)
  character(len=8) :: mode
  integer :: status

  call MPI_Init(status)
  if (status /= 0) error stop 'MPI_Init failed'
  call get_command_argument(1, mode)
  allocate(mesh%cells(n))
  call enter(mesh%cells, n)
  if (mode == 'fixed') call leave(mesh%cells, n)
  call move_alloc(mesh%cells, coarse)
  allocate(mesh%cells(2 * n))
  deallocate(coarse)
  call enter(mesh%cells, 2 * n)
  call leave(mesh%cells, 2 * n)
  call MPI_Finalize(status)

contains

  subroutine enter(values, count)
    integer, intent(in) :: count
    real :: values(count)
    !$acc enter data create(values) ! LEAK
  end subroutine enter

  subroutine leave(values, count)
    integer, intent(in) :: count
    real :: values(count)
    !$acc exit data delete(values)
  end subroutine leave

end program component
