program heat
  use mpi
  integer :: rank, status
  real :: local = 1.0, total
  call mpi_init(status)
  call mpi_comm_rank(mpi_comm_world, rank, status)
  print *, "rank", rank, "has its grid"
  flush(6)
  if (rank == 0) then
    call mpi_allreduce(local, total, 1, mpi_real, mpi_sum, mpi_comm_world, status)
  else
    call mpi_barrier(mpi_comm_world, status)
  end if
  call mpi_finalize(status)
end program
