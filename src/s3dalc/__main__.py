from s3dalc.cli import main

main()
